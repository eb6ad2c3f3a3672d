# Sourced by the other scripts. It needs only Python: it sets `root` and `uv`, and installs the rest.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
unset VIRTUAL_ENV # the checkout has its own .venv
unset PYTHONDONTWRITEBYTECODE # uv ships no bytecode, so every start would take seconds longer

QT_LIBRARIES=(
    fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libgl1-mesa-dri libglib2.0-0
    libx11-xcb1 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-randr0 libxcb-shape0
    libxkbcommon-x11-0
)

# Installs those of the named Debian packages that are missing. Other systems bring their own.
install_packages() {
    command -v apt-get >/dev/null || return 0
    local package present missing=() as_root=()
    # Newer releases have renamed some packages, which then provide the old name.
    present=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides} \n' | grep '^installed')
    for package in "$@"; do
        [[ ${present//,/ } == *" $package "* ]] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

has_screen() {
    [ "$(uname)" != Linux ] || [ -n "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ]
}

# Runs a command on this screen, or on a virtual one: napari needs OpenGL, so not "offscreen".
on_a_screen() {
    install_packages "${QT_LIBRARIES[@]}"
    if has_screen; then
        "$@"
    else
        install_packages xauth xvfb
        env -u QT_QPA_PLATFORM xvfb-run --auto-servernum --server-args="-screen 0 1600x1000x24" "$@"
    fi
}

if uv --version >/dev/null 2>&1; then
    uv=uv
else
    tools=$root/.tools/bin
    [[ $OSTYPE != msys* && $OSTYPE != cygwin* ]] || tools=$root/.tools/Scripts
    uv=$tools/uv
    if ! "$uv" --version >/dev/null 2>&1; then
        echo "Installing uv into $root/.tools" >&2
        python=python3
        python3 --version >/dev/null 2>&1 || python=python
        "$python" -c "import ensurepip" 2>/dev/null || install_packages python3-venv
        "$python" -m venv --clear "$root/.tools"
        "$tools/python" -m pip install --quiet --disable-pip-version-check uv
    fi
fi
