"""What can be asked for: the routes, their forms, and the work that answers each."""
