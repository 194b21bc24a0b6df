"""How few bytes keep a search good?"""
