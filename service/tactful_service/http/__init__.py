"""Apply to every request, whatever its route."""
