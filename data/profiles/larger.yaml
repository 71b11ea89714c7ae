# Enough questions to decide the sign of BFTI on Fact. Run it on notebook 5 alone.
extends: quick
consensus: {questions: 72, commonsense_questions: 28}
