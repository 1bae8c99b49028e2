# The public data sets, in the order in which `make data` fetches them. The template comes first:
# it is small, and all that a study of one's own scans needs.
#
# A file's address is a mirror followed by its name. `files` gives each one's SHA-256 as published,
# and `unpacked` that of its content, or of each member of an archive. The loaders take a set's
# files in this order, with the test images last.
fdg_template:
- mirrors:
  - https://raw.githubusercontent.com/PasqualeDellaRosa/Dementia-Specific-18F-FDG-PET-template/379bd5e4e8887ec4f433a71ffacf6d28f86559ca/Dementia-Specific-18F-FDG-PET-template/TEMPLATE_FDGPET_100_SPM5_8/
  files:
    TEMPLATE_FDGPET_100.nii: d42406b07519d099ef69b71fb117d2afad185a718d42431abc9cc0f0e2d9956d
mci_fdg:
- mirrors:
  - https://raw.githubusercontent.com/cvadali/FlowGAN/2de3b77be68e627fd0a5828c3bc4d15f76ed116f/code/manuscript_reproduction/
  files:
    regional_data.xlsx: 9a24be4c1d131a67e1cdf6026194f39debd32795a5db108cbf395d46d8ba4334
- mirrors:
  - https://raw.githubusercontent.com/cvadali/FlowGAN/2de3b77be68e627fd0a5828c3bc4d15f76ed116f/code/manuscript_reproduction/data/
  files:
    list_of_MCI_subjects.txt: 681358ed0c05bfbf9069c6d5812ad8ac26ae4eb9eecd7cc7c43dd607cbd574ef
    list_of_control_subjects.txt: 18b5f598f23ecbee42101cc3a14f47fc969e852d7ab33f5719f84f3fcd26e3ef
darwin:
- mirrors:
  - https://raw.githubusercontent.com/rashadmd/DARWIN-Dataset/cf0e8effbe595f0abc4cd501e18ca18be071b03c/
  files:
    DARWIN.csv: 5497e2daaa8a0c5a975d5f647c1181b8a26447acd296f02765f52aead8224d82
mnist:
- mirrors:
  - https://storage.googleapis.com/cvdf-datasets/mnist/
  - https://ossci-datasets.s3.amazonaws.com/mnist/
  files:
    train-images-idx3-ubyte.gz: 440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609
    train-labels-idx1-ubyte.gz: 3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c
    t10k-images-idx3-ubyte.gz: 8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6
    t10k-labels-idx1-ubyte.gz: f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6
  unpacked:
    train-images-idx3-ubyte.gz: ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db
    train-labels-idx1-ubyte.gz: 65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5
    t10k-images-idx3-ubyte.gz: 0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7
    t10k-labels-idx1-ubyte.gz: ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2
cifar10:
- mirrors:
  - https://www.cs.toronto.edu/~kriz/
  files:
    cifar-10-binary.tar.gz: c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd
  unpacked:
    cifar-10-batches-bin/data_batch_1.bin: cee916563c9f80d84e3cc88e17fdc0941787f1244f00a67874d45b261883ada5
    cifar-10-batches-bin/data_batch_2.bin: a591ca11fa1708a91ee40f54b3da4784ccd871ecf2137de63f51ada8b3fa57ed
    cifar-10-batches-bin/data_batch_3.bin: bbe8596564c0f86427f876058170b84dac6670ddf06d79402899d93ceea26f67
    cifar-10-batches-bin/data_batch_4.bin: 014e562d6e23c72197cc727519169a60359f5eccd8945ad5a09d710285ff4e48
    cifar-10-batches-bin/data_batch_5.bin: 755304fc0b379caeae8c14f0dac912fbc7d6cd469eb67a1029a08a39453a9add
    cifar-10-batches-bin/test_batch.bin: 8e2eb146ae340b09e24670f29cabc6326dba54da8789dab6768acf480273f65b
svhn:
- mirrors:
  - http://ufldl.stanford.edu/housenumbers/
  files:
    train_32x32.mat: 435e94d69a87fde4fd4d7f3dd208dfc32cb6ae8af2240d066de1df7508d083b8
    extra_32x32.mat: a133a4beb38a00fcdda90c9489e0c04f900b660ce8a316a5e854838379a71eb3
    test_32x32.mat: cdce80dfb2a2c4c6160906d0bd7c68ec5a99d7ca4831afa54f09182025b6a75b
