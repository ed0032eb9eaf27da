tilework_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name TWConversion)
tilework_tablegen(Passes.td ConversionPasses.md -gen-pass-doc)
