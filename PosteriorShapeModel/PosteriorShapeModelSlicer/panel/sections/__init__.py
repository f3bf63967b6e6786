"""One `Section` in each file. The panel finds them, and stacks them by their `order`."""
