"""What users ask for: the report on one model, comparisons, and requirements on their figures."""
