tilework_tablegen_pair(TWNVOps.td TWNVDialect dialect -dialect=twnv)
tilework_tablegen_pair(TWNVOps.td TWNVOps op)
tilework_tablegen(TWNVOps.td TWNV.md -gen-dialect-doc -dialect=twnv)
