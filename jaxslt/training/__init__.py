"""Training: the step, its schedule, its log and the loop around them."""
