// The part of the module _compiler that is tilery/te.hpp.
#include "tilery/te.hpp"

#include "compiler.h"

namespace tilery::python {

void bind_tensor_expressions(nb::module_& module) {
  using namespace api::te;
  nb::class_<api::Constant>(module, "Constant")
      .def("__init__",
           [](api::Constant* self, std::string dtype, std::vector<int64_t> shape, const nb::bytes& bytes) {
             new (self) api::Constant{std::move(dtype), std::move(shape), string_of(bytes)};
           });
  nb::class_<Expr>(module, "Expr")
      .def_static("boolean", [](bool value) { return Expr(value); })
      .def_static("integer", [](int64_t value) { return Expr(value); })
      .def_static("real", [](double value) { return Expr(value); })
      .def_static("dim", dim)
      .def_static("reduce_axis", reduce_axis)
      .def_static("apply", api::te::apply)
      .def_static("reduce", api::te::reduce)
      .def("cast", cast)
      .def("dtype", &Expr::dtype)
      .def("text", &Expr::text)
      .def("as_integer", [](const Expr& self) {
        return self.is_integer_constant() ? std::optional(self.integer()) : std::nullopt;
      });
  nb::class_<Tensor>(module, "Tensor")
      .def_static("placeholder", placeholder)
      .def_static("weight", weight)
      .def_static("compute", compute)
      .def("name", &Tensor::name)
      .def("dtype", &Tensor::dtype)
      .def("shape", &Tensor::shape)
      .def("at", &Tensor::at);
  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<const std::vector<Tensor>&, const std::vector<Tensor>&, const std::string&>());
  nb::class_<Schedule>(module, "Schedule")
      .def(nb::init<const Kernel&, const std::string&>())
      .def_static("automatic", Schedule::automatic)
      .def("kernel", &Schedule::kernel)
      .def("text", &Schedule::text)
      .def("trace", &Schedule::trace)
      .def("blocks", &Schedule::blocks)
      .def("block", &Schedule::block)
      .def("loops", &Schedule::loops)
      .def("split", &Schedule::split)
      .def("fuse", &Schedule::fuse)
      .def("reorder", &Schedule::reorder)
      .def("parallel", &Schedule::parallel)
      .def("unroll", &Schedule::unroll)
      .def("vectorize", &Schedule::vectorize)
      .def("tensorize", &Schedule::tensorize)
      .def("prefetch", &Schedule::prefetch)
      .def("bind", &Schedule::bind)
      .def("cooperate",
           [](Schedule& self, const std::string& block, const std::vector<int64_t>& sizes, bool tensor_cores,
              const std::vector<std::string>& with) {
             self.cooperate(
                 block,
                 {sizes.at(0), sizes.at(1), sizes.at(2), sizes.at(3), sizes.at(4), sizes.at(5), tensor_cores},
                 with);
           })
      .def("pragma", &Schedule::pragma)
      .def("compute_inline", &Schedule::compute_inline)
      .def("compute_at", &Schedule::compute_at)
      .def("precompute", &Schedule::precompute)
      .def("set_scope", &Schedule::set_scope)
      .def("cache_read", &Schedule::cache_read)
      .def("cache_write", &Schedule::cache_write)
      .def("rfactor", &Schedule::rfactor)
      .def("operand_reading", &Schedule::operand_reading)
      .def("merge_dimensions", &Schedule::merge_dimensions)
      .def("cut_into_panels", &Schedule::cut_into_panels);
}

}  // namespace tilery::python
