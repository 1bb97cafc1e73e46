"""Is an item what it is said to be?"""
