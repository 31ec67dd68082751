"""Statistics on a table of forecasts, whoever made them."""
