"""The likelihood of whole respondents, which every model with a mixture has.

    log L_g = logsumexp over r of (log w_gr + the sum over terms of log f(respondent g | node gr))

`nodes` give each respondent's values of the coefficients that differ, and their weights w: latent
classes, or draws. `terms` give log f: that of a respondent's choices, and any others that the model
has. `likelihood` puts the two together, and `panel` groups the cases by respondent.
"""
