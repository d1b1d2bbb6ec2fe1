"""`otto eval-hle`, which runs Humanity's Last Exam on the model alone and on the whole agent.

Those are the two arms, named "raw" and "agent". The difference between them is what Otto adds to the model.
"""
