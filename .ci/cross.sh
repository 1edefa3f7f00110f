# Builds for another system. `.ci/windows` and `.ci/macos` source this from the project's root.

# Both share this folder, so that macros and build scripts are compiled once.
cross=${CARGO_TARGET_DIR:-target}/cross
[[ $cross == /* ]] || cross=$PWD/$cross
mkdir -p "$cross"

# fail PROBLEM HINT
fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 1
}

# Sets `cargo_flags` for a target. Where rustup cannot supply the target's standard library,
# Cargo builds it from source, and `std_source` names the folder of that source.
choose_target() {
  local target=$1 sysroot version
  sysroot=$(rustc --print sysroot)
  version=$(rustc -V | cut -d' ' -f2)
  local prefix=$cross/rust-src-$version
  local source=$prefix/lib/rustlib/src/rust/library

  std_source=
  cargo_flags=(--locked --target "$target" --target-dir "$cross")
  # These builds run briefly or not at all, so optimising their dependencies would not pay.
  cargo_flags+=(--config 'profile.dev.package."*".opt-level=0')
  [[ -d $sysroot/lib/rustlib/$target ]] && return

  if [[ ! -d $source ]] && command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --no-deps --prefix "$prefix" \
      --override-channels --channel conda-forge "rust-src=$version" || true
  fi
  if [[ -d $source ]]; then
    std_source=$source
    export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$source
    cargo_flags+=(-Zbuild-std=std,panic_unwind,test)
    return
  fi

  # rustup comes last because it changes the user's toolchain.
  rustup target add "$target" ||
    fail "cannot get the standard library of Rust $version for $target" \
      "install micromamba, or make \`rustup target add $target\` work"
}
