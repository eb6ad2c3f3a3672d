"""Active graph matching: the models, their costs, and the loop that matches and refits."""
