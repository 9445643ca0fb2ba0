"""These functions do the work that both the routes and the console's pages ask for."""
