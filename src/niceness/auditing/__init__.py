"""What did a reduction do to neighbours, distances and labels?"""
