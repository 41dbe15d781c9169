kind: tool
description: Runs command lines in a sandboxed shell.
requests:
  read: ["**", .openstation]
  write: [okf/**]
  uses: [commands]
settings:
  # The commands that the shell carries out itself. bashkit's patch, split, yq and zip are left out, since they damage files.
  commands: >-
    . : [ alias bash break builtin caller cd command compgen continue declare dirs disown echo eval exec exit export false
    getopts hash jobs kill let local mapfile popd printf pushd pwd read readarray readonly return set sh shift shopt
    source test trap true type typeset umask unalias unset wait
    awk b2sum base32 base64 basename bc bunzip2 bzcat bzip2 cat chmod cksum cmp column comm cp cut date dd diff dirname
    du egrep env envsubst expand expr factor fgrep file find fmt fold gawk grep gunzip gzip head hexdump iconv id join jq
    less ls md5sum mkdir mktemp mv nice nl nohup nproc numfmt od paste pr printenv readlink realpath rev rg rm
    rmdir sed seq sha1sum sha256sum sha512sum shasum shuf sleep sort stat strings tac tail tar tee timeout touch tr
    tree truncate tsort uname unexpand uniq unlink uuidgen wc which whoami xargs xxd yes
tools:
  Bash: [checks-arguments, absolute-paths]
