"""What text means: column names, numbers and dates, as people write them."""
