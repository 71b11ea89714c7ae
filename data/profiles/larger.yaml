# More questions, to decide the sign of BFTI. Run it on notebook 7 alone.
extends: quick
consensus: {questions: 100, commonsense_questions: 49}
