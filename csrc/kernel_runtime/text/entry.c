
int skein_kernel(const Args* args, Fault* fault, i64 first_block, i64 end_block) {
  return run_launch(args, fault, first_block, end_block);
}
