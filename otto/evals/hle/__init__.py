"""`otto eval-hle`, which runs Humanity's Last Exam on the model alone and on the whole agent.

The exam is a benchmark of hard academic questions. The two ways of answering are called arms, and are named
"raw" and "agent". The difference between their scores is what Otto adds to the model.
"""
