# The architecture map: every fact that debgen knows about AMD GPUs.
# Pass an edited copy with --archmap. docs/archmap.md describes the format.
#
# Sources: LLVM's AMDGPUUsage (kind, features, mach, generic), the Linux amdgpu and amdkfd drivers
# (PCI IDs, GC versions), libdrm's amdgpu.ids and pci.ids (product names), and Debian's ROCm
# packages (suites). None of it was checked on a GPU; tests/pretend_gpu/test_map.py holds trixie,
# sid and experimental to their own HIP runtimes.
format: 1

# A group becomes one package: libfoo0-gfx10. Its name is also a directory and a virtual package
# that all split libraries on a machine share, so a released name must keep its meaning.
# An ISA is in one group at most, and a generic target goes with its members.
groups:
  gfx8:
    family: GCN 3 and 4
    isas: [gfx801, gfx802, gfx803, gfx805, gfx810]
  gfx9-gcn:
    family: GCN 5, Vega
    isas: [gfx900, gfx902, gfx904, gfx906, gfx909, gfx90c]
  gfx9-cdna:
    family: CDNA
    isas: [gfx908, gfx90a, gfx940, gfx941, gfx942, gfx950]
  # A package may use this in place of the two halves.
  gfx9:
    family: GCN 5 and CDNA
    joins: [gfx9-gcn, gfx9-cdna]
  gfx10:
    family: RDNA 1 and 2
    isas: [gfx1010, gfx1011, gfx1012, gfx1013, gfx1030, gfx1031, gfx1032, gfx1033, gfx1034, gfx1035,
      gfx1036]
  gfx11:
    family: RDNA 3
    isas: [gfx1100, gfx1101, gfx1102, gfx1103, gfx1150, gfx1151, gfx1152, gfx1153, gfx1154, gfx1170,
      gfx1171, gfx1172]
  gfx12:
    family: RDNA 4
    isas: [gfx1200, gfx1201, gfx1250, gfx1251]

# Code for a generic target runs on every ISA that names it below. It needs code object v6.
generics:
  gfx9-generic: {mach: 0x51, features: [xnack]}
  gfx9-4-generic: {mach: 0x5f, features: [sramecc, xnack]}
  gfx10-1-generic: {mach: 0x52, features: [xnack]}
  gfx10-3-generic: {mach: 0x53}
  gfx11-generic: {mach: 0x54}
  gfx11-7-generic: {mach: 0x62}
  gfx12-generic: {mach: 0x59}
  gfx12-5-generic: {mach: 0x5b, features: [sramecc, xnack]}
  gfx13-generic: {mach: 0x63}

# kind            discrete or integrated
# mach            e_flags & 0xff in a code object
# features        what a target ID may switch on or off, as in gfx90a:xnack-
# override        the ISA whose code is known to work here with HSA_OVERRIDE_GFX_VERSION
# near            the ISA whose code a packed library may run here with no override, and why that is
#                 sound, going by the feature sets in LLVM's AMDGPU.td
# products        the best-known names, used in package descriptions
# gc              versions of the graphics block in ip_discovery; these are not the ISA's digits
# pci             device IDs under vendor 1002
# integrated-pci  device IDs of integrated parts, where the ISA is otherwise discrete
# aliases         further codenames, as lspci and Mesa print them
# models          further product names; a name given under two ISAs is ambiguous and picks neither
# integrated-models  names of integrated parts, where the ISA is otherwise discrete
# cpus            models of the CPUs that have this GPU built in
# misreported     wrong names that some kernels and tools give this ISA
# revision-of     the ISA whose PCI IDs and product names this early silicon shares
# environment     settings that the runtime needs for this ISA
# cautions        what its owner should know
isas:
  gfx600:
    family: GCN 1
    kind: discrete
    mach: 0x20
    codenames: [Tahiti]
    products: [Radeon HD 7970, Radeon R9 280X]
    pci: [6780, 6784, 6788, 678a, 6798, 6799, 679a, 679b, 679e, 679f]
    aliases: [Malta]
    models: [HD 7900, HD 7950, HD 7990, R9 280, FirePro W8000, FirePro W9000]
  gfx601:
    family: GCN 1
    kind: discrete
    mach: 0x21
    codenames: [Pitcairn, Cape Verde]
    products: [Radeon HD 7770, Radeon R9 270X]
    pci: [6800, 6801, 6802, 6806, 6808, 6809, 6810, 6811, 6816, 6817, 6818, 6819, 6820, 6821, 6822,
      6823, 6825, 6826, 6827, 6828, 6829, 682a, 682b, 682c, 682d, 682f, 6830, 6831, 6835, 6837,
      683d, 683f, 684c]
    aliases: [Verde, Curacao, Trinidad, Wimbledon, Neptune, Venus, Heathrow, Chelsea]
    models: [HD 7750, HD 7850, HD 7870, R7 250, R7 250X, R7 265, R7 370, R9 270, FirePro W4100,
      FirePro W5000, FirePro W7000, 7800M]
  gfx602:
    family: GCN 1
    kind: discrete
    mach: 0x3a
    codenames: [Oland, Hainan]
    products: [Radeon R7 240]
    pci: [6600, 6601, 6604, 6605, 6606, 6607, 6608, 6609, 6610, 6611, 6613, 6617, 6631, 6660, 6663,
      6664, 6665, 6666, 6667, 666f]
    aliases: [Mars, Opal, Sun, Jet]
    models: [R7 250, R5 M330, FirePro W2100]
  gfx700:
    family: GCN 2
    kind: integrated
    mach: 0x22
    codenames: [Kaveri]
    pci: [1304, 1305, 1306, 1307, 1309, 130a, 130b, 130c, 130d, 130e, 130f, 1310, 1311, 1312, 1313,
      1315, 1316, 1317, 1318, 131b, 131c, 131d]
    aliases: [Spectre, Spooky]
  gfx701:
    family: GCN 2
    kind: discrete
    mach: 0x23
    codenames: [Hawaii]
    products: [Radeon R9 290, Radeon R9 390]
    pci: [67a0, 67a1, 67a2, 67a8, 67a9, 67aa, 67b0, 67b1, 67b8, 67b9, 67ba, 67be]
    aliases: [Grenada, Vesuvius]
    models: [R9 290X, R9 295X2, R9 390X, FirePro W8100, FirePro W9100]
  gfx702:
    family: GCN 2
    kind: discrete
    mach: 0x24
  gfx703:
    family: GCN 2
    kind: integrated
    mach: 0x25
    codenames: [Kabini, Mullins]
    pci: [9830, 9831, 9832, 9833, 9834, 9835, 9836, 9837, 9838, 9839, 983a, 983b, 983c, 983d, 983e,
      983f, 9850, 9851, 9852, 9853, 9854, 9855, 9856, 9857, 9858, 9859, 985a, 985b, 985c, 985d,
      985e, 985f]
    aliases: [Temash, Kalindi]
  gfx704:
    family: GCN 2
    kind: discrete
    mach: 0x26
    codenames: [Bonaire]
    products: [Radeon R7 260X]
    pci: [6640, 6641, 6646, 6647, 6649, 6650, 6651, 6658, 665c, 665d, 665f]
    aliases: [Saturn, Tobago]
    models: [HD 7790, R7 260, R7 360, FirePro W5100]
  gfx705:
    family: GCN 2
    kind: integrated
    mach: 0x3b
  gfx801:
    family: GCN 3
    kind: integrated
    mach: 0x28
    features: [xnack]
    codenames: [Carrizo]
    pci: [9870, 9874, 9875, 9876, 9877]
    aliases: [Wani, Bristol Ridge]
  gfx802:
    family: GCN 3
    kind: discrete
    mach: 0x29
    codenames: [Tonga, Topaz]
    products: [Radeon R9 285, Radeon R9 380]
    pci: [6900, 6901, 6902, 6903, 6907, 6920, 6921, 6928, 6929, 692b, 692f, 6930, 6938, 6939]
    aliases: [Amethyst, Meso, Iceland]
    models: [R9 380X, R9 M295X, R9 M390X, R9 M395X, FirePro S7100X, FirePro S7150, FirePro W7100]
  gfx803:
    family: GCN 3/4
    kind: discrete
    mach: 0x2a
    codenames: [Fiji, Polaris 10, Polaris 11, Polaris 12, Vega M]
    products: [Radeon RX 460, Radeon RX 480, Radeon RX 570, Radeon RX 580, Radeon R9 Fury]
    pci: [67c0, 67c1, 67c2, 67c4, 67c7, 67c8, 67c9, 67ca, 67cc, 67cf, 67d0, 67df, 67e0, 67e1, 67e3,
      67e7, 67e8, 67e9, 67eb, 67ef, 67ff, 694c, 694e, 694f, 6980, 6981, 6985, 6986, 6987, 6995,
      6997, 699f, 6fdf, 7300, 730f]
    aliases: [Ellesmere, Baffin, Lexa, Polaris, Polaris 20, Polaris 21, Polaris 22, Polaris 30]
    models: [RX 470, RX 540, RX 540X, RX 550, RX 550X, RX 560, RX 560D, RX 560X, RX 570X, RX 580X,
      RX 590, RX 590 GME, RX 640, R9 Fury X, R9 Nano, RX Vega M GH, RX Vega M GL, Pro 450, Pro 455,
      Pro 460, Pro 555, Pro 555X, Pro 560, Pro 560X, Pro 580X, Pro Duo, Pro V5300X, Pro V7300X,
      Pro 570, Pro 570X, Pro 575, Pro 575X, Pro 580, RX 560 XT, Fury X,
      Pro WX 2100, Pro WX 3100, Pro WX 3200, Pro WX 4100, Pro WX 4130, Pro WX 4150, Pro WX 4170,
      Pro WX 5100, Pro WX 7100, FirePro S9300 x2, MI6, MI8]
    misreported: [gfx804]
    cautions:
      - there are reports of wrong results, so check yours against a CPU
      - upstream ROCm has dropped it, so a later runtime may refuse it
  gfx805:
    family: GCN 3
    kind: discrete
    mach: 0x3c
  gfx810:
    family: GCN 3
    kind: integrated
    mach: 0x2b
    features: [xnack]
    codenames: [Stoney]
    pci: [98e4]
    aliases: [Stoney Ridge]
  gfx900:
    family: GCN 5
    kind: discrete
    mach: 0x2c
    features: [xnack]
    generic: gfx9-generic
    codenames: [Vega 10]
    products: [Radeon RX Vega 56, Radeon RX Vega 64, Instinct MI25]
    gc: [9.0.1]
    pci: [6860, 6861, 6862, 6863, 6864, 6867, 6868, 6869, 686a, 686b, 686c, 686d, 686e, 686f, 687f]
    models: [Vega Frontier Edition, Pro Vega 48, Pro Vega 56, Pro Vega 64, Pro Vega 64X, Pro SSG,
      Pro V320, Pro V340, Pro V340L, Pro WX 8100, Pro WX 8200, Pro WX 9100, MI25x2, Vega Frontier,
      Vega FE]
  gfx902:
    family: GCN 5
    kind: integrated
    mach: 0x2d
    features: [xnack]
    generic: gfx9-generic
    override: gfx900
    near: {isa: gfx900, because: "LLVM gives both the same features"}
    codenames: [Raven, Picasso, Raven 2]
    products: [Radeon Vega 3, Radeon Vega 11]
    gc: [9.1.0, 9.2.2]
    pci: [15d8, 15dd]
    aliases: [Raven Ridge]
    models: [Vega 6, Vega 8, Vega 10, RX Vega 8, RX Vega 10, RX Vega 11]
    cpus: [2200G, 2200GE, 2400G, 2400GE, 3200G, 3200GE, 3350G, 3350GE, 3400G, 3400GE, 200GE, 3000G,
      2200U, 2300U, 2500U, 2700U, 2600H, 2800H, 3200U, 3250U, 3300U, 3450U, 3500U, 3580U, 3700U,
      3780U, 3550H, 3750H, V1202B, V1605B, V1756B, V1807B, R1505G, R1606G]
  gfx904:
    family: GCN 5
    kind: discrete
    mach: 0x2e
    features: [xnack]
    generic: gfx9-generic
    codenames: [Vega 12]
    products: [Radeon Pro Vega 16, Radeon Pro Vega 20]
    gc: [9.2.1]
    pci: [69a0, 69a1, 69a2, 69a3, 69af]
  gfx906:
    family: GCN 5
    kind: discrete
    mach: 0x2f
    features: [sramecc, xnack]
    generic: gfx9-generic
    codenames: [Vega 20]
    products: [Radeon VII, Instinct MI50, Instinct MI60]
    gc: [9.4.0]
    pci: [66a0, 66a1, 66a2, 66a3, 66a4, 66a7, 66af]
    models: [Pro VII, Pro Vega II, Pro Vega II Duo]
  gfx908:
    family: CDNA 1
    kind: discrete
    mach: 0x30
    features: [sramecc, xnack]
    codenames: [Arcturus]
    products: [Instinct MI100]
    gc: [9.4.1]
    pci: [7388, 738c, 738e, 7390]
    misreported: [gfx9008]
  gfx909:
    family: GCN 5
    kind: integrated
    mach: 0x31
    features: [xnack]
    generic: gfx9-generic
    override: gfx900
    near: {isa: gfx900, because: "LLVM gives both the same features"}
  gfx90a:
    family: CDNA 2
    kind: discrete
    mach: 0x3f
    features: [sramecc, xnack]
    codenames: [Aldebaran]
    products: [Instinct MI210, Instinct MI250, Instinct MI250X]
    gc: [9.4.2]
    pci: [7408, 740c, 740f, 7410]
    models: [MI200]
    misreported: [gfx9010]
  gfx90c:
    family: GCN 5
    kind: integrated
    mach: 0x32
    features: [xnack]
    generic: gfx9-generic
    override: gfx900
    near: {isa: gfx900, because: "LLVM gives both the same features"}
    codenames: [Renoir, Lucienne, Cezanne, Barcelo]
    products: [Ryzen 4000G graphics, Ryzen 5000G graphics]
    gc: [9.3.0]
    pci: [15e7, 1636, 1638, 164c]
    aliases: [Green Sardine]
    models: [Vega 6, Vega 7, Vega 8, RX Vega 8]
    misreported: [gfx902]
    cpus: [4300G, 4300GE, 4350G, 4350GE, 4600G, 4600GE, 4650G, 4650GE, 4700G, 4700GE, 4750G, 4750GE,
      5300G, 5300GE, 5350G, 5350GE, 5600G, 5600GE, 5650G, 5650GE, 5700G, 5700GE, 5750G, 5750GE,
      5500GT, 5600GT, 4300U, 4450U, 4500U, 4600U, 4650U, 4680U, 4700U, 4750U, 4800U, 4980U, 4600H,
      4600HS, 4800H, 4800HS, 4900H, 4900HS, 5300U, 5400U, 5425U, 5450U, 5500U, 5560U, 5600U, 5625U,
      5650U, 5675U, 5700U, 5800U, 5825U, 5850U, 5875U, 5600H, 5600HS, 5800H, 5800HS, 5900HS, 5900HX,
      5980HS, 5980HX, 7330U, 7430U, 7530U, 7730U, V2516, V2546, V2718, V2748]
  gfx940:
    family: CDNA 3
    kind: integrated
    mach: 0x40
    features: [sramecc, xnack]
    products: [pre-production Instinct MI300A]
    revision-of: gfx942
  gfx941:
    family: CDNA 3
    kind: discrete
    mach: 0x4b
    features: [sramecc, xnack]
    products: [pre-production Instinct MI300X]
    revision-of: gfx942
  gfx942:
    family: CDNA 3
    kind: discrete
    mach: 0x4c
    features: [sramecc, xnack]
    generic: gfx9-4-generic
    codenames: [Aqua Vanjaram]
    products: [Instinct MI300A, Instinct MI300X, Instinct MI308X, Instinct MI325X]
    gc: [9.4.3, 9.4.4]
    pci: [74a1, 74a2, 74a5, 74a8, 74a9, 74b5, 74b6, 74b9, 74bd]
    integrated-pci: [74a0]
    models: [MI300, MI300X HF, MI308, MI308X HF, MI325]
    integrated-models: [MI300A]
  gfx950:
    family: CDNA 4
    kind: discrete
    mach: 0x4f
    features: [sramecc, xnack]
    generic: gfx9-4-generic
    products: [Instinct MI350X, Instinct MI355X]
    gc: [9.5.0]
    pci: [75a0, 75a3, 75a8, 75b0, 75b3]
    aliases: [Aqua Vanjaram]
    models: [MI350, MI350P, MI355]
  gfx1010:
    family: RDNA 1
    kind: discrete
    mach: 0x33
    features: [xnack]
    generic: gfx10-1-generic
    codenames: [Navi 10]
    products: [Radeon RX 5600 XT, Radeon RX 5700, Radeon RX 5700 XT]
    gc: [10.1.10]
    pci: [7310, 7312, 7318, 7319, 731a, 731b, 731e, 731f]
    models: [RX 5600, RX 5600M, RX 5700M, Pro 5700, Pro 5700 XT, Pro W5700, Pro W5700X]
  gfx1011:
    family: RDNA 1
    kind: discrete
    mach: 0x34
    features: [xnack]
    generic: gfx10-1-generic
    override: gfx1010
    near: {isa: gfx1010, because: "LLVM gives it gfx1010's features and errata, plus dot products"}
    codenames: [Navi 12]
    products: [Radeon Pro V520, Radeon Pro 5600M]
    gc: [10.1.2]
    pci: [7360, 7362]
    models: [Pro V540, BC-160]
  gfx1012:
    family: RDNA 1
    kind: discrete
    mach: 0x35
    features: [xnack]
    generic: gfx10-1-generic
    override: gfx1010
    near: {isa: gfx1010, because: "LLVM gives it gfx1010's features and errata, plus dot products"}
    codenames: [Navi 14]
    products: [Radeon RX 5500, Radeon RX 5500 XT]
    gc: [10.1.1]
    pci: [7340, 7341, 7347, 734f]
    models: [RX 5300, RX 5300M, RX 5500M, Pro 5300, Pro 5300M, Pro 5500M, Pro W5300M, Pro W5500,
      Pro W5500M, Pro W5500X, Pro 5500 XT]
  gfx1013:
    family: RDNA 1
    kind: integrated
    mach: 0x42
    features: [xnack]
    generic: gfx10-1-generic
    override: gfx1010
    near: {isa: gfx1010, because: "LLVM gives it gfx1010's features and errata, plus encodings"}
    codenames: [Cyan Skillfish]
    products: [BC-250]
    gc: [10.1.3, 10.1.4]
    pci: [13db, 13f9, 13fa, 13fb, 13fc, 13fe, 143f]
    aliases: [Oberon]
  gfx1030:
    family: RDNA 2
    kind: discrete
    mach: 0x36
    generic: gfx10-3-generic
    codenames: [Navi 21]
    products: [Radeon RX 6800, Radeon RX 6800 XT, Radeon RX 6900 XT, Radeon Pro W6800]
    gc: [10.3.0]
    pci: [73a0, 73a1, 73a2, 73a3, 73a5, 73a8, 73a9, 73ab, 73ac, 73ad, 73ae, 73af, 73bf]
    aliases: [Sienna Cichlid]
    models: [RX 6900, RX 6950, RX 6950 XT, Pro V620, Pro W6800X, Pro W6800X Duo, Pro W6900X]
  gfx1031:
    family: RDNA 2
    kind: discrete
    mach: 0x37
    generic: gfx10-3-generic
    override: gfx1030
    near: {isa: gfx1030, because: "LLVM defines gfx1030 to gfx1036 by one feature set"}
    codenames: [Navi 22]
    products: [Radeon RX 6700 XT, Radeon RX 6750 XT]
    gc: [10.3.2]
    pci: [73c0, 73c1, 73c3, 73ce, 73da, 73db, 73dc, 73dd, 73de, 73df]
    aliases: [Navy Flounder]
    models: [RX 6700, RX 6700M, RX 6750 GRE, RX 6750 GRE 12GB, RX 6800M, RX 6850M XT]
  gfx1032:
    family: RDNA 2
    kind: discrete
    mach: 0x38
    generic: gfx10-3-generic
    override: gfx1030
    near: {isa: gfx1030, because: "LLVM defines gfx1030 to gfx1036 by one feature set"}
    codenames: [Navi 23]
    products: [Radeon RX 6600, Radeon RX 6650 XT, Radeon Pro W6600]
    gc: [10.3.4]
    pci: [73e0, 73e1, 73e2, 73e3, 73e8, 73e9, 73ea, 73eb, 73ec, 73ed, 73ef, 73ff]
    aliases: [Dimgrey Cavefish]
    models: [RX 6600 LE, RX 6600 XT, RX 6600M, RX 6600S, RX 6650M, RX 6650M XT, RX 6700S,
      RX 6750 GRE, RX 6750 GRE 10GB, RX 6800S, Pro W6600M, Pro W6600X]
  gfx1033:
    family: RDNA 2
    kind: integrated
    mach: 0x39
    generic: gfx10-3-generic
    override: gfx1030
    near: {isa: gfx1030, because: "LLVM defines gfx1030 to gfx1036 by one feature set"}
    codenames: [Van Gogh]
    products: [Steam Deck]
    gc: [10.3.1]
    pci: [1435, 163f]
    aliases: [Sephiroth]
    models: [Custom GPU 0405, Custom GPU 0932]
    cpus: [Z2 A]
  gfx1034:
    family: RDNA 2
    kind: discrete
    mach: 0x3e
    generic: gfx10-3-generic
    override: gfx1030
    near: {isa: gfx1030, because: "LLVM defines gfx1030 to gfx1036 by one feature set"}
    codenames: [Navi 24]
    products: [Radeon RX 6400, Radeon RX 6500 XT]
    gc: [10.3.5]
    pci: [7420, 7421, 7422, 7423, 7424, 743f]
    aliases: [Beige Goby]
    models: [RX 6300, RX 6300M, RX 6450M, RX 6500, RX 6500M, RX 6550M, RX 6550S, Pro W6300,
      Pro W6300M, Pro W6400, Pro W6500M]
  gfx1035:
    family: RDNA 2
    kind: integrated
    mach: 0x3d
    generic: gfx10-3-generic
    override: gfx1030
    near: {isa: gfx1030, because: "LLVM defines gfx1030 to gfx1036 by one feature set"}
    codenames: [Rembrandt]
    products: [Radeon 660M, Radeon 680M]
    gc: [10.3.3]
    pci: [164d, 1681]
    aliases: [Yellow Carp]
    cpus: [6600U, 6650U, 6800U, 6850U, 6860Z, 6600H, 6600HS, 6650H, 6800H, 6800HS, 6850H, 6900HS,
      6900HX, 6950H, 6980HS, 6980HX, 7335U, 7535U, 7535HS, 7735U, 7735H, 7735HS, 7736U, Z2 Go]
  gfx1036:
    family: RDNA 2
    kind: integrated
    mach: 0x45
    generic: gfx10-3-generic
    override: gfx1030
    near: {isa: gfx1030, because: "LLVM defines gfx1030 to gfx1036 by one feature set"}
    codenames: [Raphael, Granite Ridge, Mendocino]
    products: [Radeon 610M]
    gc: [10.3.6, 10.3.7]
    pci: [13c0, 1506, 164e]
    misreported: [gfx1037]
    cpus: ["7600", 7600X, 7600X3D, "7700", 7700X, 7800X3D, "7900", 7900X, 7900X3D, 7950X, 7950X3D,
      "9600", 9600X, 9700X, 9800X3D, 9900X, 9900X3D, 9950X, 9950X3D, 7645HX, 7745HX, 7840HX, 7845HX,
      7940HX, 7945HX, 7945HX3D, 8940HX, 8945HX, 9955HX, 9955HX3D, 7320U, 7520U]
  gfx1100:
    family: RDNA 3
    kind: discrete
    mach: 0x41
    generic: gfx11-generic
    codenames: [Navi 31]
    products: [Radeon RX 7900 XT, Radeon RX 7900 XTX, Radeon Pro W7900]
    gc: [11.0.0]
    pci: [7448, 7449, 744a, 744b, 744c, 745e]
    models: [RX 7900, RX 7900 GRE, RX 7900M, Pro W7800, Pro W7900D]
    misreported: [gfx11000]
  gfx1101:
    family: RDNA 3
    kind: discrete
    mach: 0x46
    generic: gfx11-generic
    codenames: [Navi 32]
    products: [Radeon RX 7700 XT, Radeon RX 7800 XT, Radeon Pro V710]
    gc: [11.0.3]
    pci: [7460, 7461, 7470, 747e]
    models: [RX 7700, RX 7800, RX 7800M, Pro W7700]
    misreported: [gfx1105, gfx11001]
  gfx1102:
    family: RDNA 3
    kind: discrete
    mach: 0x47
    generic: gfx11-generic
    codenames: [Navi 33]
    products: [Radeon RX 7600, Radeon RX 7600 XT, Radeon Pro W7600]
    gc: [11.0.2]
    pci: [73f0, 7480, 7481, 7483, 7487, 7489, 748b, 7499, 749f]
    models: [RX 7300, RX 7400, RX 7500, RX 7600M, RX 7600M XT, RX 7600S, RX 7650 GRE, RX 7700S,
      Pro W7400, Pro W7500, Steam Machine]
    misreported: [gfx11002]
  gfx1103:
    family: RDNA 3
    kind: integrated
    mach: 0x44
    generic: gfx11-generic
    codenames: [Phoenix, Hawk Point]
    products: [Radeon 740M, Radeon 760M, Radeon 780M]
    gc: [11.0.1, 11.0.4]
    pci: [15bf, 15c8, 164f, 1900, 1901]
    aliases: [Phoenix 1, Phoenix 2, Phoenix 3, Hawk Point 1, Hawk Point 2]
    cpus: [7440U, 7540U, 7545U, 7640U, 7640HS, 7840U, 7840H, 7840HS, 7940H, 7940HS, 8440U, 8540U,
      8640U, 8640HS, 8645HS, 8745H, 8745HS, 8840U, 8840HS, 8845H, 8845HS, 8945HS, 8300G, 8300GE,
      8500G, 8500GE, 8600G, 8600GE, 8700G, 8700GE, "210", "220", "230", "240", "250", "255", "260",
      "270", Z1, Z1 Extreme, Z2]
  gfx1150:
    family: RDNA 3.5
    kind: integrated
    mach: 0x43
    generic: gfx11-generic
    codenames: [Strix Point]
    products: [Radeon 880M, Radeon 890M]
    gc: [11.5.0]
    pci: [150e]
    aliases: [Strix]
    cpus: ["360", "365", "370", "375", Z2 Extreme]
  gfx1151:
    family: RDNA 3.5
    kind: integrated
    mach: 0x4a
    generic: gfx11-generic
    codenames: [Strix Halo]
    products: [Radeon 8050S, Radeon 8060S]
    gc: [11.5.1]
    pci: [1586]
    aliases: [Strix]
    models: [8040S]
    cpus: ["380", "385", "388", "390", "392", "395"]
  gfx1152:
    family: RDNA 3.5
    kind: integrated
    mach: 0x55
    generic: gfx11-generic
    codenames: [Krackan Point]
    products: [Radeon 840M, Radeon 860M]
    gc: [11.5.2]
    pci: [1114]
    aliases: [Krackan]
    cpus: ["340", "350"]
  gfx1153:
    family: RDNA 3.5
    kind: integrated
    mach: 0x58
    generic: gfx11-generic
    codenames: [Krackan 2]
    products: [Radeon 820M]
    gc: [11.5.3]
    pci: [1902]
    models: [840M]
    cpus: ["330"]
  gfx1154:
    family: RDNA 3.5
    kind: integrated
    mach: 0x57
    generic: gfx11-generic
    gc: [11.5.4, 11.5.6]
  gfx1170:
    family: RDNA 4m
    kind: integrated
    mach: 0x5d
    generic: gfx11-7-generic
    gc: [11.7.0]
  gfx1171:
    family: RDNA 4m
    kind: integrated
    mach: 0x5e
    generic: gfx11-7-generic
    gc: [11.7.1]
  gfx1172:
    family: RDNA 4m
    kind: integrated
    mach: 0x5c
    generic: gfx11-7-generic
  gfx1200:
    family: RDNA 4
    kind: discrete
    mach: 0x48
    generic: gfx12-generic
    codenames: [Navi 44]
    products: [Radeon RX 9060 XT]
    gc: [12.0.0]
    pci: [7590]
    models: [RX 9050, RX 9060, RX 9060 XT LP]
  gfx1201:
    family: RDNA 4
    kind: discrete
    mach: 0x4e
    generic: gfx12-generic
    codenames: [Navi 48]
    products: [Radeon RX 9070, Radeon RX 9070 XT, Radeon AI PRO R9700]
    gc: [12.0.1]
    pci: [7550, 7551]
    models: [RX 9070 GRE, AI PRO R9600D]
  gfx1250:
    family: GFX12
    kind: discrete  # LLVM's manual says APU, but AMD files it as a data-centre part
    mach: 0x49
    features: [sramecc, xnack]
    generic: gfx12-5-generic
    gc: [12.1.0]
  gfx1251:
    family: GFX12
    kind: integrated
    mach: 0x5a
    features: [sramecc, xnack]
    generic: gfx12-5-generic
  gfx1310:
    family: RDNA 5
    kind: discrete
    mach: 0x50
    generic: gfx13-generic

# GPUs from before GCN, which have no ISA: TeraScale, and two display chips of old servers.
# They are listed so that they count as too old, not as unknown.
too-old:
  codenames: [Wrestler, Cayman, Antilles, Blackcomb, Barts, Whistler, Turks, Onega, Seymour, Caicos,
    Thames, Lexington, Cypress, Hemlock, Broadway, Granville, Juniper, Madison, Pinewood, Redwood,
    Park, Robson, Cedar, Sumo, SuperSumo, Trinity, Richland, R600, R680, R700, RV610, RV620, RV630,
    RV635, RV670, RV710, RV711, RV730, RV740, RV770, RV790, RS780, RS780C, RS780D, RS780E, RS780L,
    RS780M, RS780MC, RS880, RS880M, ES1000, Rage 3, Trinity 2]
  pci: [4752, 515e, 6704, 6707, 6718, 6719, 671c, 671d, 671f, 6720, 6738, 6739, 673e, 6740, 6741,
    6742, 6743, 6749, 674a, 6750, 6751, 6758, 6759, 675b, 675d, 675f, 6760, 6761, 6763, 6764, 6765,
    6766, 6767, 6768, 6770, 6771, 6772, 6778, 6779, 677b, 6840, 6841, 6842, 6843, 6880, 6888, 6889,
    688a, 688c, 688d, 6898, 6899, 689b, 689c, 689d, 689e, 68a0, 68a1, 68a8, 68a9, 68b8, 68b9, 68ba,
    68be, 68bf, 68c0, 68c1, 68c7, 68c8, 68c9, 68d8, 68d9, 68da, 68de, 68e0, 68e1, 68e4, 68e5, 68e8,
    68e9, 68f1, 68f2, 68f8, 68f9, 68fa, 68fe, 9400, 9401, 9403, 9405, 940a, 940b, 940f, 9440, 9441,
    9442, 9443, 9444, 9446, 944a, 944b, 944c, 944e, 9450, 9452, 9456, 945a, 9460, 9462, 946a, 9480,
    9488, 9489, 9490, 9491, 9495, 9498, 949c, 949e, 949f, 94a0, 94a1, 94a3, 94b3, 94b4, 94c1, 94c3,
    94c4, 94c5, 94c7, 94c8, 94c9, 94cb, 94cc, 9500, 9501, 9504, 9505, 9506, 9507, 9508, 9509, 950f,
    9511, 9513, 9515, 9519, 9540, 954f, 9552, 9553, 9555, 9557, 955f, 9580, 9581, 9583, 9586, 9587,
    9588, 9589, 958a, 958b, 958c, 958d, 9591, 9593, 9595, 9596, 9597, 9598, 9599, 95c0, 95c2, 95c4,
    95c5, 95c6, 95c9, 95cc, 95cd, 95cf, 9610, 9611, 9612, 9613, 9614, 9615, 9616, 9640, 9641, 9642,
    9643, 9644, 9645, 9647, 9648, 9649, 964a, 964b, 964c, 964e, 964f, 9710, 9712, 9713, 9714, 9715,
    9802, 9803, 9804, 9805, 9806, 9807, 9808, 9809, 980a, 9900, 9901, 9903, 9904, 9905, 9906, 9907,
    9908, 9909, 990a, 990b, 990c, 990d, 990e, 990f, 9910, 9913, 9917, 9918, 9919, 9990, 9991, 9992,
    9993, 9994, 9995, 9996, 9997, 9998, 9999, 999a, 999b, 999c, 999d, 99a0, 99a2, 99a4]

# aliases             other names for the same compiler and runtime
# stands-in-for       releases that the map does not describe, and to which this suite is nearest
# targets             what Debian builds its libraries for; `debgen init` starts from this list
# compiles            what the suite's hipcc builds
# loads               what its HIP runtime loads code for; any other GPU is of no use
# bundles             the offload bundle formats that its runtime reads
# compressed-bundles  abort, if a program that holds more than one is aborted; otherwise work
# fallbacks           code for the key also runs on the listed ISAs
# generic-gaps        members of a generic target that the runtime does not give its code to
suites:
  bookworm:
    aliases: [oldstable]
    clang: "15"
    hip: "5.2"
    compiles: [gfx700, gfx701, gfx702, gfx703, gfx704, gfx705, gfx801, gfx802, gfx803, gfx805,
      gfx810, gfx900, gfx902, gfx904, gfx906, gfx908, gfx909, gfx90a, gfx90c, gfx940, gfx1010,
      gfx1011, gfx1012, gfx1013, gfx1030, gfx1031, gfx1032, gfx1033, gfx1034, gfx1035, gfx1036]
    loads: [gfx700, gfx701, gfx702, gfx801, gfx802, gfx803, gfx805, gfx810, gfx900, gfx902, gfx904,
      gfx906, gfx908, gfx90a, gfx90c, gfx1010, gfx1011, gfx1012, gfx1013, gfx1030, gfx1031, gfx1032,
      gfx1033, gfx1034, gfx1035]
    bundles: [plain]
  trixie:
    aliases: [stable]
    stands-in-for: [noble, oracular, plucky, questing]  # Ubuntu 24.04 to 25.10
    clang: "17"
    hip: "5.7"
    packaging: {compat: 13, standards-version: 4.7.2, isa-list: written}
    targets: [gfx803, gfx900, gfx906, gfx908, gfx90a, gfx1010, gfx1030, gfx1100, gfx1101, gfx1102]
    compiles: [gfx700, gfx701, gfx702, gfx703, gfx704, gfx705, gfx801, gfx802, gfx803, gfx805,
      gfx810, gfx900, gfx902, gfx904, gfx906, gfx908, gfx909, gfx90a, gfx90c, gfx940, gfx941,
      gfx942, gfx1010, gfx1011, gfx1012, gfx1013, gfx1030, gfx1031, gfx1032, gfx1033, gfx1034,
      gfx1035, gfx1036, gfx1100, gfx1101, gfx1102, gfx1103, gfx1150, gfx1151]
    # HIP knows gfx700 to gfx702 by name, but cannot start on them: it needs shared-memory atomics.
    loads: [gfx801, gfx802, gfx803, gfx805, gfx810, gfx900, gfx902, gfx904, gfx906, gfx908, gfx90a,
      gfx90c, gfx940, gfx941, gfx942, gfx1010, gfx1011, gfx1012, gfx1013, gfx1030, gfx1031, gfx1032,
      gfx1033, gfx1034, gfx1035, gfx1036, gfx1100, gfx1101, gfx1102, gfx1103]
    bundles: [plain]
    # A Debian patch. It was dropped after trixie in favour of generic targets.
    fallbacks:
      gfx900: [gfx902, gfx909, gfx90c, gfx906]
      gfx902: [gfx900, gfx909, gfx90c, gfx906]
      gfx909: [gfx900, gfx902, gfx90c, gfx906]
      gfx90c: [gfx900, gfx902, gfx909, gfx906]
      gfx1010: [gfx1011, gfx1012, gfx1013]
      gfx1030: [gfx1031, gfx1032, gfx1033, gfx1034, gfx1035, gfx1036]
      gfx1031: [gfx1030, gfx1032, gfx1033, gfx1034, gfx1035, gfx1036]
      gfx1032: [gfx1030, gfx1031, gfx1033, gfx1034, gfx1035, gfx1036]
      gfx1033: [gfx1030, gfx1031, gfx1032, gfx1034, gfx1035, gfx1036]
      gfx1034: [gfx1030, gfx1031, gfx1032, gfx1033, gfx1035, gfx1036]
      gfx1035: [gfx1030, gfx1031, gfx1032, gfx1033, gfx1034, gfx1036]
      gfx1036: [gfx1030, gfx1031, gfx1032, gfx1033, gfx1034, gfx1035]
  sid:
    aliases: [unstable, forky, testing]
    clang: "21"
    hip: "6.4"
    packaging: {compat: 14, standards-version: 4.7.4, isa-list: rocm-target-arch}
    targets: [gfx803, gfx900, gfx906, gfx908, gfx90a, gfx1010, gfx1030, gfx1100, gfx1101, gfx1102]
    compiles: [gfx700, gfx701, gfx702, gfx703, gfx704, gfx705, gfx801, gfx802, gfx803, gfx805,
      gfx810, gfx900, gfx902, gfx904, gfx906, gfx908, gfx909, gfx90a, gfx90c, gfx942, gfx950,
      gfx1010, gfx1011, gfx1012, gfx1013, gfx1030, gfx1031, gfx1032, gfx1033, gfx1034, gfx1035,
      gfx1036, gfx1100, gfx1101, gfx1102, gfx1103, gfx1150, gfx1151, gfx1152, gfx1153, gfx1200,
      gfx1201, gfx9-generic, gfx9-4-generic, gfx10-1-generic, gfx10-3-generic, gfx11-generic,
      gfx12-generic]
    loads: [gfx801, gfx802, gfx803, gfx805, gfx810, gfx900, gfx902, gfx904, gfx906, gfx908, gfx90a,
      gfx90c, gfx942, gfx1010, gfx1011, gfx1012, gfx1013, gfx1030, gfx1031, gfx1032, gfx1033,
      gfx1034, gfx1035, gfx1036, gfx1100, gfx1101, gfx1102, gfx1103, gfx1150, gfx1151, gfx1152,
      gfx1153, gfx1200, gfx1201, gfx9-generic, gfx9-4-generic, gfx10-1-generic, gfx10-3-generic,
      gfx11-generic, gfx12-generic]
    generic-gaps:
      gfx11-generic: [gfx1152, gfx1153]
    bundles: [plain, compressed-2, compressed-3]
    # comgr's cache, which is on by default, answers for every compressed bundle with the first
    # one's code. AMD_COMGR_CACHE=0 switches it off.
    compressed-bundles: abort
  experimental:
    aliases: [rc-buggy]
    stands-in-for: [resolute, stonking, ubuntu-devel, devel]  # Ubuntu has HIP 7 from 26.04 on
    clang: "22"
    hip: "7.2"
    targets: [gfx803, gfx900, gfx906, gfx908, gfx90a, gfx942, gfx1010, gfx1030, gfx1100, gfx1101,
      gfx1102, gfx1151, gfx1200, gfx1201]
    compiles: [gfx700, gfx701, gfx702, gfx703, gfx704, gfx705, gfx801, gfx802, gfx803, gfx805,
      gfx810, gfx900, gfx902, gfx904, gfx906, gfx908, gfx909, gfx90a, gfx90c, gfx942, gfx950,
      gfx1010, gfx1011, gfx1012, gfx1013, gfx1030, gfx1031, gfx1032, gfx1033, gfx1034, gfx1035,
      gfx1036, gfx1100, gfx1101, gfx1102, gfx1103, gfx1150, gfx1151, gfx1152, gfx1153, gfx1200,
      gfx1201, gfx1250, gfx1251, gfx9-generic, gfx9-4-generic, gfx10-1-generic, gfx10-3-generic,
      gfx11-generic, gfx12-generic]
    loads: [gfx801, gfx802, gfx803, gfx805, gfx810, gfx900, gfx902, gfx904, gfx906, gfx908, gfx90a,
      gfx90c, gfx942, gfx950, gfx1010, gfx1011, gfx1012, gfx1013, gfx1030, gfx1031, gfx1032,
      gfx1033, gfx1034, gfx1035, gfx1036, gfx1100, gfx1101, gfx1102, gfx1103, gfx1150, gfx1151,
      gfx1152, gfx1153, gfx1200, gfx1201, gfx9-generic, gfx9-4-generic, gfx10-1-generic,
      gfx10-3-generic, gfx11-generic, gfx12-generic]
    generic-gaps:
      gfx9-generic: [gfx906]
    bundles: [plain, compressed-2, compressed-3]

# What the loader may do for a packed library, by SONAME. A key allows it, and its text says how
# that was checked. docs/packs.md explains the checks; tests/loader/test_listed.py repeats them on
# Debian's builds.
#
# on-demand        no address of a kernel or device variable leaves the library
# private-kernels  no other file launches the kernels that it exports
# near-gpus        it works when it is told a neighbour's name for the GPU
libraries:
  librocrand.so.1:
    on-demand: It exports no kernel, and calls no GPU library but HIP.
    near-gpus: A gfx1031 dispatches what it does under the override.
  librocsparse.so.0:
    on-demand: It calls no GPU library but HIP, and its headers take and give no kernel.
    private-kernels: All are instances of templates, and no installed header declares one.
  librocsparse.so.1:
    on-demand: It exports no kernel, and calls no GPU library but HIP.
    near-gpus: A gfx1031 dispatches what it does under the override.
  librocblas.so.0:
    on-demand: It exports no kernel, and calls no GPU library but HIP.
  librocblas.so.4:
    on-demand: It exports no kernel, and calls no GPU library but HIP.
    near-gpus: A gfx1031 dispatches what it does under the override, Tensile's kernels too.
  librocblas.so.5:
    on-demand: It exports no kernel, and calls no GPU library but HIP.
    near-gpus: A gfx1031 dispatches what it does under the override, Tensile's kernels too.
  librocsolver.so.0:
    on-demand: It calls only HIP and rocBLAS, whose functions take no kernel.
    private-kernels: All are instances of templates, and no installed header declares one.
  libggml-hip.so:
    on-demand: It is a plug-in, and calls only ggml, HIP, hipBLAS and rocBLAS, with no kernel.
    private-kernels: All are instances of templates, and no installed header declares one.
    near-gpus: A gfx1031 dispatches what it does under the override, in products and attention.
  librccl.so.1:
    on-demand: It calls no GPU library but HIP, and its headers take and give no kernel.
    private-kernels: No installed header declares one.
  libmagma.so.2:
    on-demand: It calls only HIP, hipBLAS and hipSPARSE, whose functions take no kernel.
    private-kernels: No installed header declares one, and libmagma_sparse imports none.
  libmagma_sparse.so.2:
    on-demand: It calls only HIP, MAGMA, hipBLAS and hipSPARSE, whose functions take no kernel.
    private-kernels: No installed header declares one.
