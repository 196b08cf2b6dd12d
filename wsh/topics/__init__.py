"""Topics: publications that become visible whole, and the subscriptions that consume them."""
