"""The work that both the routes and the console's pages ask for."""
