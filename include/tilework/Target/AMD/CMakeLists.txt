tilework_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name AMD)
tilework_tablegen(Passes.td AMDPasses.md -gen-pass-doc)
