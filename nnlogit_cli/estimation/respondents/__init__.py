"""The likelihood of whole respondents, which every mixture shares."""
