#include "modelorder/rank/denoise.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/rank/completion.hpp"
#include "modelorder/rank/spectral.hpp"

namespace modelorder::rank {
namespace {

template <typename Scalar>
Mat<Scalar> signal_of(Context& context, Observations<Scalar>& data, const Table<Scalar>& table,
                      const Precision& precision, ColumnNoise choice) {
  if (screen(context, data, precision).exact_rank >= 0) return table;
  DenseColumns<Scalar> columns(context, data);
  const Vector scales = choice == ColumnNoise::kEqual ? Vector::Ones(length(data.kept))
                                                      : fit_floor(context, columns, choice).scales;
  Vector gains;
  const auto wanted = [&](const Vector& values) {
    Index count;
    wishart_evidence(context, values, columns.longer(), kParts<Scalar>).maxCoeff(&count);
    gains = shrinkage(values, columns.longer(), count);
    return count;
  };
  Mat<Scalar> axes;
  columns.leading(scales, wanted, axes);
  Mat<Scalar> weights = Mat<Scalar>::Zero(table.cols(), axes.cols());
  weights(data.kept, Eigen::placeholders::all) = scales.asDiagonal() * axes;
  // Regressing every column on the scores serves those that were set aside too.
  const Mat<Scalar> centred = (table.rowwise() - data.mean.transpose()) * (1 / data.unit);
  const Mat<Scalar> scores = unit_columns(product<Scalar>(centred, weights));
  const Mat<Scalar> loadings =
      (data.unit * gains).asDiagonal() * inner_product<Scalar>(scores, centred);
  return product<Scalar>(scores, loadings).rowwise() + data.mean.transpose();
}

}  // namespace

template <typename Scalar>
void denoise(
    Context& context, const Input<Scalar>& input, ColumnNoise choice,
    Eigen::Map<Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>> out) {
  Mat<Scalar> filled;
  Observations<Scalar> data = observe(context, input, Extra::kNothing, &filled);
  const Mat<Scalar> signal = signal_of(
      context, data, filled.size() ? as_table(filled) : input.values, input.precision, choice);
  if (signal.rows() == out.rows()) {
    out = signal;
    return;
  }
  out.rowwise() = data.mean.transpose();
  out(rows_with_cells(input.values), Eigen::placeholders::all) = signal;
}

MODELORDER_REAL_AND_COMPLEX(denoise);

}  // namespace modelorder::rank
