Description: Estimates pi with a job array, between a job that prepares and one that sums up.

Parameters:
  Steps:
    Type: Number
    Default: 100000
    MinValue: 4
    Description: How finely to divide the integral.

Resources:
  Workspace:
    Type: Belay::HPC::Workspace

  Prepare:
    Type: Belay::HPC::Job
    Properties:
      Workspace: !Ref Workspace
      # The bootstrap runs once, at install, on the login node.
      Bootstrap: |
        cat >integrate.awk <<'AWK'
        BEGIN {
          for (i = first; i < steps; i += stride) sum += 4 / (1 + ((i + 0.5) / steps) ^ 2)
          printf "%.12f\n", sum / steps
        }
        AWK
      Revert: rm -f integrate.awk
      Script: rm -rf parts && mkdir parts

  Integrate:
    Type: Belay::HPC::Job
    DependsOn: Prepare
    Properties:
      Workspace: !Ref Workspace
      Array: 0-3
      Time: "5"
      Retries: 2
      Environment:
        STEPS: !Ref Steps
      Script: |
        awk -v first="$BELAY_TASK" -v stride="$BELAY_TASK_COUNT" -v steps="$STEPS" \
          -f integrate.awk >"parts/$BELAY_TASK"

  Sum:
    Type: Belay::HPC::Job
    DependsOn: Integrate
    Properties:
      Workspace: !Ref Workspace
      Script: |
        set -o pipefail
        awk '{ sum += $1 } END { printf "pi is about %.8f\n", sum }' parts/* | tee pi.txt

Outputs:
  Result:
    Value: !Sub ${Workspace}/pi.txt
