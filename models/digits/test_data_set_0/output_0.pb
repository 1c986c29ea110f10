
BprobabilitiesJ(eÛö7*à6b6£¶6ø°¤7€øW8j÷?c.7¼g,7ÖÂ4