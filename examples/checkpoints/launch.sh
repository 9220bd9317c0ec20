# A restart deletes the pods and their logs, so each attempt also writes its own beside the checkpoints.
logs=$RUN_DIR/logs/attempt-$RESTART_ATTEMPT
mkdir -p "$logs" || exit
exec torchrun train.py > >(tee "$logs/node-$NODE_RANK.log") 2>&1
