"""The two-level stochastic Dollo model of transcripts, observed through incomplete annotations."""
