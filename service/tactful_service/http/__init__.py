"""This package applies to every request, whatever its route."""
