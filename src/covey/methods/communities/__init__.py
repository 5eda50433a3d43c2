"""Community detection by modularity optimization: Louvain and Leiden."""
