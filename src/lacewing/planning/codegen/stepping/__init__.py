"""Updates of one unknown at a time, on its Markov blanket, for what NUTS cannot move and is not summed out."""
