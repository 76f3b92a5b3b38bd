"""Tables and figures, and the formats that show them."""
