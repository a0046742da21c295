"""Judging the judge: drawing a sheet, reading its labels, and measuring agreement and bias."""
