Description: A small web site, as files on the server's own disk

Parameters:
  Release:
    Type: Number
    Default: 1
    MinValue: 1
  SmokeTestFails:
    Description: Set it to true to see a failed update roll back
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"

Resources:
  Folder:
    Type: Belay::Local::Directory
    Properties:
      Path: !Ref AWS::StackName

  # A new release changes the path, which replaces the file.
  Styles:
    Type: Belay::Local::File
    Properties:
      Path: !Sub ${Folder}/styles-${Release}.css
      Content: |
        body { font-family: sans-serif }

  # A new release changes only the content, which updates the file in place.
  Page:
    Type: Belay::Local::File
    DependsOn: Styles
    Properties:
      Path: !Sub ${Folder}/index.html
      Content: !Sub |
        <!doctype html>
        <link rel="stylesheet" href="styles-${Release}.css">
        <h1>Release ${Release}</h1>

  # Stands in for a real check of the release.
  SmokeTest:
    Type: OS::Heat::TestResource
    DependsOn: Page
    Properties:
      update_replace_value: !Sub release ${Release}
      fail: !Ref SmokeTestFails
      action_wait_secs: { create: 1 }

Outputs:
  Page:
    Description: The page's path, under local/ in the server's data folder
    Value: !Ref Page
