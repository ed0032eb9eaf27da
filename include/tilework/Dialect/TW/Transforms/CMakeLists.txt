tilework_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name TW)
tilework_tablegen(Passes.td TWPasses.md -gen-pass-doc)
