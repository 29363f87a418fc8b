from types import SimpleNamespace
P = SimpleNamespace(t0=3.0, t1=3.0, passes=2, radii=(27,9,3,1), local=4, sig=1.0, power=0.2, powsd=0.3, asd=0.3, shift=4.0, L=1.0, sl=1.0, ridge=1.0, loc=0, ph=0, coarse=0, bcap=0.98, major=1, minshift=0.1, cellsr=4, infl=1.0)
