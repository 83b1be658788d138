"""Which documents are used, and in what form: conditions, samples, cleaning and budgets."""
