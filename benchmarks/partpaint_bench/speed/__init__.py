"""`partpaint bench`. `suites` says what is compared, `contenders` sets each up, and `harness` checks and times them."""
