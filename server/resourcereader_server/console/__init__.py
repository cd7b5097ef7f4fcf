"""The read-only web page. `templates/` has its HTML, and `static/` its one style sheet and one script."""
