// A module of another build, of which the loader may read nothing but the id.
extern "C" const void* infer_backend_module() {
  static const char* const build_id = "0.0.0+stale";
  return &build_id;
}
