from types import SimpleNamespace
P = SimpleNamespace(t0=3.5, t1=3.0, small=10, ynan=0, power=.2, powsd=.3, asd=.3, trimv=.973, off=.3, off2=.15, cp=.63, bias=1, sway=2.4, cyc=[64,4], drop=set(), sig=1.0, lop=2, gr=1, ridge=1.0, Ls=(3,2,1,0), ms=0, wk=4, w0=1.5, df0=100, df1=0, shift=.25, minshift=.1, soon=0, vcap=9, vs=2, vfloor=.7, vm=.3, gam=.7, dfs=1, dfk=1, t1s=2.5, full=0)
