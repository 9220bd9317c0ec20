# sshd runs this for every session between ranks, to give it the container's environment and directory.
. /run/efa-job/ssh/environment
cd "$PWD" || exit
exec /bin/sh -c "${SSH_ORIGINAL_COMMAND:-exec /bin/sh}"
