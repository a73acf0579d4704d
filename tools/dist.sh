# shellcheck shell=bash
# The part of tools/dev that makes the source distribution and the manylinux wheels, and tests them.
# docs/development.md says how a wheel is put together, and why.

manylinux=$PWD/build/manylinux
manylinux_tag=manylinux_2_28_x86_64
dist_tools=(auditwheel==6.8.2 build==1.6.1 nanobind==3.1.0 scikit-build-core==1.2.1)
# A wheel is built with each. That of 3.12 is on the stable ABI, which free-threaded Python does not have.
dist_pythons=(3.10 3.11 3.12 3.14t)
# Of Debian's packages, so that a wheel has the versions that the tests have.
dist_headers=(CLI boost concurrentqueue date fmt nlohmann protozero spdlog xsimd xxhash.h)

# Makes build/pythons/VERSION.
install_python() {
  local abi=cp${1/./}
  conda_install "pythons/$1" "python=${1%t}" "python_abi=*=*_$abi" pip
}

install_manylinux_compiler() {
  conda_install manylinux/gcc gxx_impl_linux-64=12.4 sysroot_linux-64=2.28 patchelf
  conda_install manylinux/old-runtime --no-deps libstdcxx-ng=7.5 libgcc-ng=7.5
  local archive
  archive=$("$manylinux"/gcc/bin/*-gnu-g++ -print-file-name=libstdc++.a)
  rm -f "$manylinux"/gcc/lib/gcc/*/*/specs # it adds the compiler's own lib/ to each RPATH
  mkdir -p "$manylinux/link"
  echo "INPUT(\"$manylinux/old-runtime/lib/libstdc++.so.6\" \"$archive\")" >"$manylinux/link/libstdc++.so"
}

# build_static_library NAME/SUITE [OPTION...] compiles a source package of Debian into build/manylinux/libraries.
build_static_library() {
  local folder=$manylinux/objects/${1%/*} source
  [[ ! -f $folder/install_manifest.txt ]] || return 0
  source=$(tools/debian_source "$1")
  cmake -G Ninja -S "$source" -B "$folder" --toolchain "$PWD/cmake/manylinux.toolchain.cmake" --log-level=WARNING \
    --no-warn-unused-cli --install-prefix "$manylinux/libraries" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_{C,CXX}_FLAGS_RELEASE="-O2 -DNDEBUG -ffunction-sections -fdata-sections -ffile-prefix-map=$source/=" \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_SHARED_LIBS=OFF "${@:2}"
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
  cmake --install "$folder" >/dev/null
}

install_manylinux_libraries() {
  local prefix=$manylinux/libraries header
  # OpenSSL remembers its prefix. This makes its folder /etc/ssl, and not one that anybody could create.
  conda_install manylinux/libraries --relocate-prefix /etc libopenssl-static=3 zlib zstd-static
  rm -rf "$prefix"/lib/{*.so*,cmake/OpenSSL} # which leaves the archives to be found
  for header in "${dist_headers[@]}"; do ln -sfn "/usr/include/$header" "$prefix/include/$header"; done

  # With no path of certificates: backends/sinks/net/module/authorities.hpp looks for the system's.
  build_static_library curl/trixie -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DHTTP_ONLY=ON \
    -DCURL_USE_OPENSSL=ON -DCURL_DISABLE_OPENSSL_AUTO_LOAD_CONFIG=ON -DCURL_CA_{BUNDLE,PATH}=none \
    -DCURL_{ZLIB,BROTLI,ZSTD,USE_LIBPSL,USE_LIBSSH2,USE_PKGCONFIG}=OFF -DUSE_{NGHTTP2,LIBIDN2}=OFF \
    -DBUILD_{CURL_EXE,EXAMPLES,TESTING,LIBCURL_DOCS,MISC_DOCS}=OFF -DENABLE_CURL_MANUAL=OFF
  build_static_library ftxui/forky -DFTXUI_QUIET=ON
}

# The wheels are made from the source distribution, which proves that complete. ccache compiles the library once.
run_dist() {
  [[ $(uname -m) == x86_64 ]] || { echo "tools/dev: the wheels are for x86-64, and built on it" >&2 && exit 2; }
  need_micromamba
  install "${build_packages[@]}" python3-venv dpkg-dev debian-archive-keyring
  local venv=$manylinux/venv work=$manylinux/work version
  pip_install "${dist_tools[@]}"
  use_ccache
  install_manylinux_compiler
  install_manylinux_libraries

  rm -rf build/dist "$work"
  mkdir -p "$work/source"
  "$venv/bin/python" -m build --sdist --no-isolation --outdir build/dist
  tar -xf build/dist/*.tar.gz -C "$work/source" --strip-components=1
  for version in "${dist_pythons[@]}"; do
    install_python "$version"
    venv=build/pythons/$version pip_install --root-user-action=ignore "${dist_tools[@]:2}"
    CMAKE_TOOLCHAIN_FILE=$PWD/cmake/manylinux.toolchain.cmake "build/pythons/$version/bin/pip" wheel --quiet \
      --no-build-isolation --wheel-dir "$work/wheels" -C build-dir="$work/$version" -C wheel.py-api=cp312 \
      -C cmake.define.RINGTAP_NETWORK=ON -C cmake.define.CMAKE_REQUIRE_FIND_PACKAGE_ftxui=ON "$work/source"
  done
  PATH=$manylinux/gcc/bin:$PATH "$venv/bin/auditwheel" repair --plat $manylinux_tag --only-plat \
    --wheel-dir build/dist "$work"/wheels/*.whl
  ls -l build/dist
}

test_dist() {
  compgen -G 'build/dist/*.whl' >/dev/null || run_dist
  local venv=$manylinux/venv version
  install g++ pkg-config openssl libcurl4-openssl-dev
  pip_install "${dist_tools[@]}" abi3audit==0.0.26 prometheus_client==0.27.0 pytest==9.2.0
  for version in "${dist_pythons[@]}" 3.13 3.14; do install_python "$version"; done
  "$venv/bin/pytest" -rfEsP --show-capture=stdout tests/dist "$@"
}
