// The forms of the backward ops that the examples do not show.

func.func @rms_norm_recomputed(
    %dy: tensor<?x?xf32> {norm.name = "dy"},
    %x: tensor<?x?xf32> {norm.name = "x"},
    %w: tensor<?xf32> {norm.name = "w"})
    -> (tensor<?x?xf32> {norm.name = "dx"},
        tensor<?xf32> {norm.name = "dw"},
        tensor<?xf32> {norm.name = "db"}) {
  %dx, %dw, %db = norm.rms_norm_backward %dy, %x weight(%w : tensor<?xf32>) eps(1.0e-5)
      : tensor<?x?xf32>, tensor<?x?xf32> -> dx(tensor<?x?xf32>) dw(tensor<?xf32>) db(tensor<?xf32>)
  return %dx, %dw, %db : tensor<?x?xf32>, tensor<?xf32>, tensor<?xf32>
}

func.func @layer_norm_recomputed(
    %dy: tensor<?x?xf32> {norm.name = "dy"},
    %x: tensor<?x?xf32> {norm.name = "x"},
    %w: tensor<?xf32> {norm.name = "w"})
    -> (tensor<?x?xf32> {norm.name = "dx"},
        tensor<?xf32> {norm.name = "dw"},
        tensor<?xf32> {norm.name = "db"}) {
  %dx, %dw, %db = norm.layer_norm_backward %dy, %x weight(%w : tensor<?xf32>) eps(1.0e-5)
      : tensor<?x?xf32>, tensor<?x?xf32> -> dx(tensor<?x?xf32>) dw(tensor<?xf32>) db(tensor<?xf32>)
  return %dx, %dw, %db : tensor<?x?xf32>, tensor<?xf32>, tensor<?xf32>
}

func.func @no_weight(
    %dy: tensor<?x?xbf16> {norm.name = "dy"}, %x: tensor<?x?xbf16> {norm.name = "x"})
    -> (tensor<?x?xbf16> {norm.name = "dx"}) {
  %dx = norm.layer_norm_backward %dy, %x eps(1.0e-5)
      : tensor<?x?xbf16>, tensor<?x?xbf16> -> dx(tensor<?x?xbf16>)
  return %dx : tensor<?x?xbf16>
}

func.func @only_db(
    %dy: tensor<?x?xf32> {norm.name = "dy"},
    %x: tensor<?x?xf32> {norm.name = "x"},
    %w: tensor<?xf32> {norm.name = "w"},
    %mean: tensor<?xf32> {norm.name = "mean"},
    %rstd: tensor<?xf32> {norm.name = "rstd"})
    -> (tensor<?xf32> {norm.name = "db"}) {
  %db = norm.layer_norm_backward %dy, %x weight(%w : tensor<?xf32>) mean(%mean : tensor<?xf32>)
      rstd(%rstd : tensor<?xf32>) : tensor<?x?xf32>, tensor<?x?xf32> -> db(tensor<?xf32>)
  return %db : tensor<?xf32>
}

func.func @shared_head_weight(
    %dy: tensor<?x?x?xbf16> {norm.name = "dy"},
    %x: tensor<?x?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %rstd: tensor<?x?xf32> {norm.name = "rstd"})
    -> (tensor<?x?x?xbf16> {norm.name = "dx"}, tensor<?xf32> {norm.name = "dw"}) {
  %dx, %dw = norm.rms_norm_backward %dy, %x weight(%w : tensor<?xbf16>)
      rstd(%rstd : tensor<?x?xf32>)
      : tensor<?x?x?xbf16>, tensor<?x?x?xbf16> -> dx(tensor<?x?x?xbf16>) dw(tensor<?xf32>)
  return %dx, %dw : tensor<?x?x?xbf16>, tensor<?xf32>
}

func.func @per_head_weight(
    %dy: tensor<?x?x?xbf16> {norm.name = "dy"},
    %x: tensor<?x?x?xbf16> {norm.name = "x"},
    %w: tensor<?x?xbf16> {norm.name = "w"})
    -> (tensor<?x?x?xbf16> {norm.name = "dx"}, tensor<?x?xf32> {norm.name = "dw"}) {
  %dx, %dw = norm.rms_norm_backward %dy, %x weight(%w : tensor<?x?xbf16>) eps(1.0e-5)
      : tensor<?x?x?xbf16>, tensor<?x?x?xbf16> -> dx(tensor<?x?x?xbf16>) dw(tensor<?x?xf32>)
  return %dx, %dw : tensor<?x?x?xbf16>, tensor<?x?xf32>
}

func.func @per_sample_weight(
    %dy: tensor<?x?x?xf32> {norm.name = "dy"},
    %x: tensor<?x?x?xf32> {norm.name = "x"},
    %w: tensor<?x1x?xf32> {norm.name = "w"})
    -> (tensor<?x?x?xf32> {norm.name = "dx"}, tensor<?x1x?xf32> {norm.name = "dw"}) {
  %dx, %dw = norm.layer_norm_backward %dy, %x weight(%w : tensor<?x1x?xf32>) eps(1.0e-5)
      : tensor<?x?x?xf32>, tensor<?x?x?xf32> -> dx(tensor<?x?x?xf32>) dw(tensor<?x1x?xf32>)
  return %dx, %dw : tensor<?x?x?xf32>, tensor<?x1x?xf32>
}

func.func @middle_axis(
    %dy: tensor<?x?x?xf32> {norm.name = "dy"},
    %x: tensor<?x?x?xf32> {norm.name = "x"},
    %w: tensor<?xf32> {norm.name = "w"})
    -> (tensor<?x?x?xf32> {norm.name = "dx"}, tensor<?xf32> {norm.name = "dw"}) {
  %dx, %dw = norm.layer_norm_backward %dy, %x weight(%w : tensor<?xf32>) eps(1.0e-5) axes [1]
      : tensor<?x?x?xf32>, tensor<?x?x?xf32> -> dx(tensor<?x?x?xf32>) dw(tensor<?xf32>)
  return %dx, %dw : tensor<?x?x?xf32>, tensor<?xf32>
}

func.func @group_norm_recomputed(
    %dy: tensor<?x?x?xf32> {norm.name = "dy"},
    %x: tensor<?x?x?xf32> {norm.name = "x"},
    %w: tensor<?xf32> {norm.name = "w"})
    -> (tensor<?x?x?xf32> {norm.name = "dx"},
        tensor<?xf32> {norm.name = "dw"},
        tensor<?xf32> {norm.name = "db"}) {
  %dx, %dw, %db = norm.group_norm_backward %dy, %x weight(%w : tensor<?xf32>) eps(1.0e-5) groups(4)
      : tensor<?x?x?xf32>, tensor<?x?x?xf32> -> dx(tensor<?x?x?xf32>) dw(tensor<?xf32>)
      db(tensor<?xf32>)
  return %dx, %dw, %db : tensor<?x?x?xf32>, tensor<?xf32>, tensor<?xf32>
}

func.func @group_norm_saved(
    %dy: tensor<?x?x?xf32> {norm.name = "dy"},
    %x: tensor<?x?x?xf32> {norm.name = "x"},
    %w: tensor<?xf32> {norm.name = "w"},
    %mean: tensor<?x4xf32> {norm.name = "mean"},
    %rstd: tensor<?x4xf32> {norm.name = "rstd"})
    -> (tensor<?x?x?xf32> {norm.name = "dx"}, tensor<?xf32> {norm.name = "dw"}) {
  %dx, %dw = norm.group_norm_backward %dy, %x weight(%w : tensor<?xf32>)
      mean(%mean : tensor<?x4xf32>) rstd(%rstd : tensor<?x4xf32>) groups(4)
      : tensor<?x?x?xf32>, tensor<?x?x?xf32> -> dx(tensor<?x?x?xf32>) dw(tensor<?xf32>)
  return %dx, %dw : tensor<?x?x?xf32>, tensor<?xf32>
}

func.func @log_softmax(
    %dy: tensor<?x?xf32> {norm.name = "dy"}, %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf32> {norm.name = "dx"}) {
  %y = norm.log_softmax %x : tensor<?x?xf32> -> tensor<?x?xf32>
  %dx = norm.log_softmax_backward %dy, %y : tensor<?x?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  return %dx : tensor<?x?xf32>
}
