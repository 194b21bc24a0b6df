"""Can these labels be learnt?"""
