#include "modelorder/rank/denoise.hpp"

#include "modelorder/base/linalg.hpp"
#include "modelorder/rank/completion.hpp"
#include "modelorder/rank/distinct.hpp"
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

template <typename Scalar>
Mat<Scalar> with_empty_rows(Context& context, const Input<Scalar>& input, ColumnNoise choice) {
  const Indices used = rows_with_cells(input.values);
  if (used.empty()) return input.values;
  Mat<Scalar> filled;
  Observations<Scalar> data = observe(context, input, Extra::kNothing, &filled);
  const Mat<Scalar> signal = signal_of(
      context, data, filled.size() ? as_table(filled) : input.values, input.precision, choice);
  if (length(used) == input.values.rows()) return signal;
  Mat<Scalar> all = data.mean.transpose().replicate(input.values.rows(), 1);
  all(used, Eigen::placeholders::all) = signal;
  return all;
}

}  // namespace

template <typename Scalar>
void denoise(
    Context& context, const Input<Scalar>& input, ColumnNoise choice,
    Eigen::Map<Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>> out) {
  const Distinct distinct = distinct_rows(context, input.values);
  if (distinct.rows.empty()) {
    out = with_empty_rows(context, input, choice);
    return;
  }
  const Mat<Scalar> rows = input.values(distinct.rows, Eigen::placeholders::all);
  const Mat<Scalar> signal = with_empty_rows<Scalar>(
      context, {as_table(rows), 0, 1, input.center, input.precision}, choice);
  for (Index i = 0; i < out.rows(); ++i) {
    // Zeros are a mask, and stay.
    out.row(i) = signal.row(distinct.originals[i]) * double(!input.values.row(i).isZero(0));
  }
}

MODELORDER_REAL_AND_COMPLEX(denoise);

}  // namespace modelorder::rank
