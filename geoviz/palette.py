"""Colours that suit colour-blind readers and both themes, from the palettes of Okabe and Ito, and of Paul Tol."""

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILION = "#D55E00"
PINK = "#CC79A7"
SKY = "#56B4E9"
GREY = "#8A8F98"
PALETTE = (VERMILION, GREY, PINK, BLUE, ORANGE, GREEN, SKY)
MORE_COLOURS = ("#AA4499", "#999933", "#44AA99", "#CC6677", "#8877DD")
