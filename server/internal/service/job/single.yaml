Description: The workspace of a single job.
Parameters:
  Prefix: {Type: String}
Resources:
  Workspace:
    Type: Belay::HPC::Workspace
    Properties:
      Prefix: !Ref Prefix
  # Deleting this cancels the job. The script is kept out of the template, where
  # text such as {{resolve:...}} would mean something.
  Job:
    Type: Belay::HPC::Job
    Properties:
      Workspace: !Ref Workspace
      Script: "# The job's own record holds its script."
