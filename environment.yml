# All that building and running take, for hosts without root: see docs/install.md.
name: cultivar
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The newest compiler that both CUDA 12.4 and 13 accept.
  - gcc=13
  - gxx=13
  - cmake>=3.25
  - ninja
  - pkg-config
  - bubblewrap
  - redis-server
  - git
  - patch
  - capnproto
  - cli11
  - cppzmq
  - fmt
  - libcurl
  - libhiredis
  - libseccomp
  - libsodium
  - nlohmann_json
  - prometheus-cpp
  - yaml-cpp
  - zlib
