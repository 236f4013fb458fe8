"""Who may ask, and how much is taken on at once: connections, the queue, batches and their metrics."""
