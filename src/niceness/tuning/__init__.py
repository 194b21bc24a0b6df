"""What recall does a deployed search have, and what is the cheapest setting that keeps it?"""
