"""Our backends and the baselines. Each runs in a process of its own, which imports only what it needs."""
