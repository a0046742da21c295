"""Tables of scores in; intervals, comparisons, diagnoses and figures out."""
